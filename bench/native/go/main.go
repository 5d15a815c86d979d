// The contest of ../contest.h for Go's sync package, with the same arguments and output.
// As the lock "go-threads", each contender is a pinned thread like every other peer's. As
// "goroutines", they are left to Go's scheduler.
package main

import (
	"encoding/json"
	"log"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

type shape struct {
	kind                                                                  string
	pinned                                                                bool
	contenders, inside, outside, writeEvery, yieldEvery, stride, windowMs int
}

type report struct {
	Operations uint64    `json:"operations"`
	Writes     uint64    `json:"writes"`
	Waits      []float64 `json:"waits"`
}

type padding [128]byte

var arena struct {
	_       padding
	stop    atomic.Bool
	_       padding
	mutex   sync.Mutex
	rwMutex sync.RWMutex
	group   sync.WaitGroup
	_       padding
	// Equal whenever no writer is inside.
	first, second uint64
	_             padding
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// every is true on every nth call, or never if n is 0.
type every struct{ n, left int }

func newEvery(n, offset int) every {
	if n == 0 {
		return every{0, math.MaxInt}
	}
	return every{n, offset%n + 1}
}

func (e *every) next() bool {
	if e.left--; e.left != 0 {
		return false
	}
	e.left = e.n
	return true
}

type contender struct {
	report
	inside  int
	state   uint32
	askedAt time.Duration
	_       padding
}

var epoch = time.Now()

func (c *contender) spin(turns int) {
	state := c.state
	for ; turns > 0; turns-- {
		state = state*1664525 + 1013904223
	}
	c.state = state
}

func (c *contender) endTiming() {
	c.Waits = append(c.Waits, float64(time.Since(epoch)-c.askedAt)/1e6)
	c.askedAt = 0
}

func (c *contender) write() {
	if c.askedAt != 0 {
		c.endTiming()
	}
	next := arena.second + 1
	arena.first = next
	c.spin(c.inside)
	arena.second = next
	c.Writes++
}

func (c *contender) read() {
	if c.askedAt != 0 {
		c.endTiming()
	}
	first := arena.first
	c.spin(c.inside)
	if arena.second != first {
		log.Fatal("a reader met a writer")
	}
}

func (c *contender) contend(s shape, index int) {
	isTimed := newEvery(s.stride, 7919*(index+1))
	isWrite, yields := newEvery(s.writeEvery, index), newEvery(s.yieldEvery, index)
	isMutex, isRWMutex, isWait := s.kind == "mutex", s.kind == "rwmutex", s.kind == "wait"
	for ; !arena.stop.Load(); c.Operations++ {
		if isTimed.next() {
			c.askedAt = time.Since(epoch)
		}
		switch {
		case isMutex:
			arena.mutex.Lock()
			c.write()
			arena.mutex.Unlock()
		case isRWMutex && isWrite.next():
			arena.rwMutex.Lock()
			c.write()
			arena.rwMutex.Unlock()
		case isRWMutex:
			arena.rwMutex.RLock()
			c.read()
			arena.rwMutex.RUnlock()
		case isWait:
			arena.group.Wait()
			c.read()
		default:
			arena.group.Add(1)
			c.read()
			arena.group.Done()
		}
		if yields.next() {
			syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
		} else {
			c.spin(s.outside)
		}
	}
	c.Operations -= min(c.Operations, 1) // the last ended after the window
}

type cpuSet [16]uint64

func affinity(call uintptr, set *cpuSet) {
	if _, _, errno := syscall.RawSyscall(call, 0, unsafe.Sizeof(*set), uintptr(unsafe.Pointer(set))); errno != 0 {
		log.Fatal(errno)
	}
}

// singleCPUs has a set for each CPU that this thread may use.
func singleCPUs() (sets []cpuSet) {
	var allowed cpuSet
	affinity(syscall.SYS_SCHED_GETAFFINITY, &allowed)
	for cpu := range 64 * len(allowed) {
		var only cpuSet
		if only[cpu/64] = allowed[cpu/64] & (1 << (cpu % 64)); only[cpu/64] != 0 {
			sets = append(sets, only)
		}
	}
	return sets
}

func cpuMs() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

func parseShape() shape {
	number := func(index int) int {
		value, err := strconv.Atoi(os.Args[index])
		check(err)
		return value
	}
	kind, lock, _ := strings.Cut(os.Args[1], "/")
	return shape{kind, lock == "go-threads", number(3), number(4), number(5), number(6), number(7), number(8), number(9)}
}

func main() {
	s, cpus := parseShape(), singleCPUs()
	if s.pinned {
		// A processor each and one for the timer, so that only the kernel keeps a thread from running.
		runtime.GOMAXPROCS(s.contenders + 1)
	}
	contenders := make([]contender, s.contenders)
	gate := make(chan struct{})
	var ready, finished sync.WaitGroup
	ready.Add(s.contenders)
	finished.Add(s.contenders)
	for index := range contenders {
		c := &contenders[index]
		c.inside, c.Waits = s.inside, make([]float64, 0, 8192)
		go func() {
			if s.pinned {
				runtime.LockOSThread()
				affinity(syscall.SYS_SCHED_SETAFFINITY, &cpus[index%len(cpus)])
			}
			ready.Done()
			<-gate
			c.contend(s, index)
			finished.Done()
		}()
	}
	ready.Wait()

	cpuBefore, start := cpuMs(), time.Now()
	close(gate)
	time.Sleep(time.Duration(s.windowMs) * time.Millisecond)
	arena.stop.Store(true)
	elapsed := time.Since(start)
	finished.Wait()
	arena.group.Wait() // a count that is wrong never comes back to zero

	reports := make([]report, len(contenders))
	for index := range contenders {
		reports[index] = contenders[index].report
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"elapsedMs": float64(elapsed) / 1e6,
		"cpuMs":     cpuMs() - cpuBefore,
		"counter":   arena.second,
		"reports":   reports,
	}))
}
