package awslocal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	startTimeout = time.Minute
	stopTimeout  = 5 * time.Second
	probePause   = 5 * time.Millisecond
)

// instance is one execution environment.
type instance struct {
	address   string
	listening bool
	cancel    context.CancelFunc
	exited    chan struct{}
}

func start(config PoolConfig) (*instance, error) {
	addresses, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, config.Emulator, "--log-level", "error",
		"--runtime-interface-emulator-address", addresses[0], "--runtime-api-address", addresses[1], config.Bootstrap)
	cmd.Env = append(slices.Clip(config.Env), "AWS_LAMBDA_FUNCTION_TIMEOUT="+strconv.Itoa(int(config.Timeout.Seconds())))
	// On SIGTERM the emulator kills the function, which is in a process group of its own.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopTimeout
	Supervise(cmd)
	output, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	if err != nil {
		cancel()
		return nil, fmt.Errorf("start the Lambda emulator: %w", err)
	}
	inst := &instance{address: addresses[0], cancel: cancel, exited: make(chan struct{})}
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			config.Log(lines.Text())
		}
	}()
	go func() {
		_ = cmd.Wait() // A call in flight reports the exit.
		close(inst.exited)
	}()
	return inst, nil
}

func (i *instance) stop() {
	i.cancel()
	<-i.exited
}

func (i *instance) invoke(ctx context.Context, event []byte) ([]byte, error) {
	if !i.listening {
		if err := AwaitListener(ctx, i.address, i.exited); err != nil {
			return nil, fmt.Errorf("the Lambda emulator: %w", err)
		}
		i.listening = true
	}
	return Post(ctx, "http://"+i.address+"/2015-03-31/functions/function/invocations", event)
}

// Post invokes a function through Lambda's Invoke API at a URL. That API answers
// 200 for a handler's error too, which Post turns into an error.
func Post(ctx context.Context, url string, event []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var failure struct{ ErrorType string }
	if response.StatusCode != http.StatusOK || json.Unmarshal(answer, &failure) != nil || failure.ErrorType != "" {
		return nil, fmt.Errorf("the function failed (HTTP %d): %s", response.StatusCode, answer)
	}
	return answer, nil
}

// AwaitListener waits until a process that has not exited listens on an address.
func AwaitListener(ctx context.Context, address string, exited <-chan struct{}) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-time.After(probePause):
		case <-exited:
			return errors.New("it ended before it listened")
		case <-ctx.Done():
			return fmt.Errorf("nothing listens on %s: %w", address, ctx.Err())
		}
	}
}

// freeAddresses picks two ports on a random one of Linux's loopback addresses.
// They stay free until the emulator binds them, whereas on 127.0.0.1 the kernel
// may offer them again, to another instance or to any other program.
func freeAddresses() (addresses [2]string, err error) {
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	for i := range addresses {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			return addresses, err
		}
		defer listener.Close() // Not before both are chosen, or they could be the same.
		addresses[i] = listener.Addr().String()
	}
	return addresses, nil
}
