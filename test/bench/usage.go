package main

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"

	"sluice/test/rig"
)

// usage is CPU time by process. It comes from /proc, and is zero on a system without that.
type usage [processKinds]float64

// The indexes of usage, in the order of the printed columns.
const (
	contenderCPU = iota
	kafkaCPU
	postgresCPU
	redisCPU
	benchCPU
	processKinds
)

func (t *turn) usage() usage {
	u := usage{contenderCPU: t.commandCPU.Seconds()}
	all, _ := procfs.AllProcs()
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil {
			continue // it has just exited
		}
		const ticksPerSecond = 100
		pid := stat.PID
		switch {
		case slices.ContainsFunc(t.processes, func(p *rig.Process) bool { return p.PID() == pid }):
			u[contenderCPU] += stat.CPUTime()
		case pid == t.kafka.Brokers[0].PID():
			u[kafkaCPU] += stat.CPUTime()
		case pid == t.postgres.PID() || stat.PPID == t.postgres.PID():
			u[postgresCPU] += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		case pid == t.redis.PID():
			u[redisCPU] += stat.CPUTime()
		case pid == os.Getpid():
			u[benchCPU] += stat.CPUTime()
		}
	}
	return u
}

func (u usage) perOrder(before usage, orders int) usage {
	for i := range u {
		u[i] = (u[i] - before[i]) * 1e6 / float64(orders)
	}
	return u
}

// peakMiB is that of the turn's largest server process.
func (t *turn) peakMiB() (peak float64) {
	for _, p := range t.processes {
		if process, err := procfs.NewProc(p.PID()); err == nil {
			status, _ := process.NewStatus()
			peak = max(peak, float64(status.VmHWM)/(1<<20))
		}
	}
	return peak
}
