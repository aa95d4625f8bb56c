"""The side-by-side benchmark. `benches/run` starts it; `main.py` gives the order of events."""
