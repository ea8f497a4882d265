"""From a request to a plan: how one call is cut up, and the tables that tell the engine so."""
