"""The text of headlines, findings, notes and methods paragraphs."""
