"""The process around the controller: settings, leadership, probes, logs and signals."""
