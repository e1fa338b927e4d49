"""One router a file. `canthus.server.app` lists them."""
