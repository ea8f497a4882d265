"""From a request to a plan: `planner.py` decides how a call is cut up, and `tables.py` tells the engine so."""
