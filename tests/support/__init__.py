"""References, error bounds, input generators and helpers that the tests share."""
