"""Turn the settings, a target and a host into a graph of steps. Nothing here runs, fetches or writes."""
