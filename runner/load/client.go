package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const maxBodyBytes = 64 << 20

var logFirst sync.Once

// One connection's worth of load. It connects again whenever the server or the plan closes.
type client struct {
	Totals
	plan       *Plan
	connection net.Conn
	reader     *bufio.Reader
	body       bytes.Buffer
	latencies  []time.Duration
}

func (it *client) hasFailed() bool {
	return it.BadStatuses+it.WrongBodies+it.SocketErrors+it.Unanswered > 0
}

// Makes one request, and tells whether its reply was good.
func (it *client) exchange(due, deadline time.Time) bool {
	wasOpen := it.connection != nil
	status, err := it.ask(deadline)
	// As any client does, it asks again if the server closed an idle connection.
	if err != nil && wasOpen && time.Now().Before(deadline) && status == 0 {
		status, err = it.ask(deadline)
	}
	if err != nil {
		logFirst.Do(func() { log.Print(err) })
		if errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(deadline) {
			it.Unanswered++
		} else {
			it.SocketErrors++
		}
		return false
	}
	it.latencies = append(it.latencies, time.Since(due))
	it.check(status, it.body.Bytes())
	return !it.hasFailed()
}

func (it *client) check(status int, body []byte) {
	it.Bytes += len(body)
	switch plan := it.plan; {
	case status < plan.Statuses[0] || status > plan.Statuses[1]:
		it.BadStatuses++
	case !bytes.Contains(body, plan.Expect):
		it.WrongBodies++
	case plan.Usual != nil && !bytes.Equal(body, plan.Usual):
		it.OtherBodies++
	}
}

// The status is 0 if no reply began.
func (it *client) ask(deadline time.Time) (status int, err error) {
	if it.connection == nil {
		dialer := net.Dialer{Deadline: deadline, KeepAlive: -1}
		if it.connection, err = dialer.Dial("tcp4", it.plan.Address); err != nil {
			return 0, err
		}
		it.reader = bufio.NewReaderSize(it.connection, 2048)
	}
	staysOpen := false
	defer func() {
		if !staysOpen {
			it.connection.Close()
			it.connection = nil
		}
	}()
	_ = it.connection.SetDeadline(deadline)
	if _, err = it.connection.Write(it.plan.Request); err != nil {
		return 0, err
	}
	reply, err := http.ReadResponse(it.reader, &http.Request{Method: it.plan.Method})
	if err != nil {
		return 0, err
	}
	it.body.Reset()
	if _, err = it.body.ReadFrom(io.LimitReader(reply.Body, maxBodyBytes+1)); it.body.Len() > maxBodyBytes {
		err = errors.New("a body is over 64 MiB")
	}
	staysOpen = err == nil && it.plan.KeepAlive && !reply.Close
	return reply.StatusCode, err
}
