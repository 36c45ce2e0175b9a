package diskspace

import (
	"fmt"
	"time"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

var (
	errAtQuota      = fmt.Errorf("%w: disk-quota is reached", ErrFull)
	errReserveSpent = fmt.Errorf("%w: the disk has no room for the reserve", ErrFull)
)

// A policy is what a view does about a lack of room.
type policy interface {
	// admit counts n bytes that are about to be written, or refuses them.
	admit(n int64) error
	// attempt runs op, which must be safe to repeat after it failed for lack of room.
	attempt(op func() error) error
}

func markFull(err error) error {
	if isNoSpace(err) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}

type strict struct{ *Space }

func (p strict) admit(n int64) error {
	if !p.reserve.ensure() {
		return errReserveSpent
	}
	if !p.WithinQuota(p.used.Add(n)) {
		p.used.Add(-n)
		return errAtQuota
	}
	return nil
}

func (strict) attempt(op func() error) error { return markFull(op()) }

type reserved struct{ *Space }

func (p reserved) admit(n int64) error {
	p.used.Add(n)
	return nil
}

func (p reserved) attempt(op func() error) error {
	err := op()
	if !isNoSpace(err) {
		return err
	}
	defer p.reserve.spend()()
	return markFull(op())
}

type patient struct{ *Space }

func (p patient) admit(n int64) error {
	p.used.Add(n)
	return nil
}

func (p patient) attempt(op func() error) error {
	err := op()
	if !isNoSpace(err) {
		return err
	}
	defer p.reserve.spend()()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if err = op(); !isNoSpace(err) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-p.interrupted:
			return markFull(err)
		}
	}
}
