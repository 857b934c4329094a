package acceptance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// Main runs a command, and exits with a failure if it returns one. A signal only cancels its context.
func Main(run func(context.Context) error) {
	// Signals stay caught to the end, so that neither a second interrupt nor a closed pipe cuts the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "acceptance:", err)
		os.Exit(1)
	}
}

// Confirm asks the user, and returns an error unless the answer is yes.
func (r *Run) Confirm(ctx context.Context, in io.Reader) error {
	r.Printf("Type yes to go on: ")
	defer r.Printf("\n")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // The end of the input is a no.
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case text := <-answer:
		if text == "yes" || text == "y" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was created, since the answer was not yes")
}
