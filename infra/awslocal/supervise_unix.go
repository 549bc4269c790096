//go:build unix && !linux

package awslocal

import "syscall"

func supervised() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
