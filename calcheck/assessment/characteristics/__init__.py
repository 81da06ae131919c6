"""The table of characteristics: its groups, its summaries and their disclosure control."""
