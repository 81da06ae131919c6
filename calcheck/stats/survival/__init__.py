"""Statistics of the follow-up times, which compare each event with those still at risk."""
