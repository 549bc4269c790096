//go:build !unix

package emulator

import "syscall"

// Windows cannot pass an interrupt on, so the command must get the console's.
func supervised() *syscall.SysProcAttr { return nil }
