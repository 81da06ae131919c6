"""The spellings of a Boolean covariate, in lower case."""

BOOLEAN_VALUES = {
    **dict.fromkeys(["true", "t", "yes", "1"], 1.0),
    **dict.fromkeys(["false", "f", "no", "0"], 0.0),
}
