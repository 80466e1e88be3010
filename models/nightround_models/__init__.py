"""The ML engineer's side: build, train, replay, stress and generalize."""
