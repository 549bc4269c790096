package atomicfile

import "os"

// copyAccess has nothing to do: a new file inherits its folder's access list.
func copyAccess(string, *os.File) error { return nil }
