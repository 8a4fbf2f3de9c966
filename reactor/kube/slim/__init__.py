"""Raw API objects to the slim ones of the core."""
