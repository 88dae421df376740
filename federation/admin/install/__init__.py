"""Installing and uninstalling a control plane."""
