"""Works out what a model takes and returns, by trying it on the reference."""
