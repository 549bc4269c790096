//go:build unix && !linux

package emulator

import "syscall"

func supervised() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
