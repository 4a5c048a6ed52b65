package main

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"stampede.example/stampede"
)

type report struct {
	ItemsPerSecond  float64 `json:"items_per_second"`
	Succeeded       int64   `json:"succeeded"` // In the measured time.
	Failed          int64   `json:"failed"`    // At any time, wrong signatures included.
	Verified        int64   `json:"verified"`
	Goroutines      int     `json:"goroutines"`
	DurationSeconds float64 `json:"duration_seconds"`
	KeyBits         int     `json:"key_bits"`
}

const (
	warmingUp int32 = iota
	measuring
	stopping
)

const sampleInterval = 2 * time.Millisecond

// A load is what the callers share. In the usual iteration they only read it.
type load struct {
	signer    *stampede.Signer
	phase     atomic.Int32
	sampleDue atomic.Bool // The next caller to get a signature verifies it.

	succeeded, failed, verified atomic.Int64
	firstFailure                atomic.Pointer[error]
}

// measure runs the load, and closes the client to end it.
func measure(client *stampede.Client, signer *stampede.Signer, o options) (report, error) {
	l := &load{signer: signer}
	var running sync.WaitGroup
	running.Add(o.goroutines)
	for range o.goroutines {
		// running.Go would leave a deferred closure on each stack, which doubles the collector's work.
		go func() {
			l.signUntilStopped()
			running.Done()
		}()
	}
	running.Go(func() {
		for l.phase.Load() != stopping {
			l.sampleDue.Store(true)
			time.Sleep(sampleInterval)
		}
	})
	time.Sleep(o.warmup)
	start := time.Now()
	l.phase.Store(measuring)
	time.Sleep(o.duration)
	l.phase.Store(stopping)
	seconds := time.Since(start).Seconds()
	client.Close()
	running.Wait()

	result := report{
		ItemsPerSecond: float64(l.succeeded.Load()) / seconds,
		Succeeded:      l.succeeded.Load(), Failed: l.failed.Load(), Verified: l.verified.Load(),
		Goroutines: o.goroutines, DurationSeconds: seconds,
		KeyBits: signer.Public().(*rsa.PublicKey).N.BitLen(),
	}
	if result.Failed > 0 {
		return result, fmt.Errorf("%d failed, first with: %w", result.Failed, *l.firstFailure.Load())
	}
	if result.Succeeded == 0 {
		return result, errors.New("nothing succeeded in the measured time")
	}
	return result, nil
}

func (l *load) signUntilStopped() {
	var succeeded int64
	digest := make([]byte, sha256.Size)
	rand.Read(digest)
	for count := uint64(0); l.phase.Load() != stopping; count++ {
		binary.LittleEndian.PutUint64(digest, count)
		signature, err := l.signer.Sign(nil, digest, crypto.SHA256)
		if err == nil && l.sampleDue.Load() && l.sampleDue.Swap(false) {
			err = l.verify(digest, signature)
		}
		switch {
		case errors.Is(err, stampede.ErrClientClosed):
		case err != nil:
			l.fail(err)
		case l.phase.Load() == measuring:
			succeeded++
		}
	}
	l.succeeded.Add(succeeded)
}

func (l *load) verify(digest, signature []byte) error {
	err := rsa.VerifyPKCS1v15(l.signer.Public().(*rsa.PublicKey), crypto.SHA256, digest, signature)
	if err == nil {
		l.verified.Add(1)
	}
	return err
}

func (l *load) fail(err error) {
	l.firstFailure.CompareAndSwap(nil, &err)
	l.failed.Add(1)
}
