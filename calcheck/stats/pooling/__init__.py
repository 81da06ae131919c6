"""One-stage random-effects pooling of a measure across centres."""
