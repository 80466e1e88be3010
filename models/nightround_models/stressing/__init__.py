"""Shows what a bundle catches: puts faults and shifts into labelled data, and replays them on the engine."""
