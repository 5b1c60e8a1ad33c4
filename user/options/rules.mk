# inih parses the daemon's configuration.

LIBRARIES += -linih
