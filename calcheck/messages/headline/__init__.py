"""The sentences that open every result: five at most, in order of importance."""
