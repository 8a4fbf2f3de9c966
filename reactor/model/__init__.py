"""Pure: the objects, records and words that every rule works with."""
