"""Pure: API objects to the model, one file for each kind. `registry` lists them."""
