package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// timeoutFlag is a command's --timeout. Zero is none.
type timeoutFlag time.Duration

func (t *timeoutFlag) register(command *cobra.Command) {
	command.Flags().Var(t, "timeout", "give up after this long, such as 30s; 0 is never")
}

func (t *timeoutFlag) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("give a duration such as 30s, or 0 for none")
	}
	*t = timeoutFlag(duration)
	return nil
}

func (t timeoutFlag) String() string { return time.Duration(t).String() }

func (timeoutFlag) Type() string { return "duration" }

func (t timeoutFlag) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if t == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, time.Duration(t), fmt.Errorf("not done after %s", t))
}
