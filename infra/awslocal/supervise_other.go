//go:build !unix

package awslocal

import "syscall"

// Windows cannot pass an interrupt on, so the command must get the console's.
func supervised() *syscall.SysProcAttr { return nil }
