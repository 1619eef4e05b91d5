package main

import "github.com/prometheus/procfs"

// usage is CPU time: the contender's, Kafka's, PostgreSQL's and Redis's.
// It comes from /proc, and is zero where there is none.
type usage [4]float64

func (b *bench) usage(contender int) usage {
	var u usage
	all, _ := procfs.AllProcs()
	for _, process := range all {
		stat, err := process.Stat()
		if err != nil {
			continue // it has just exited
		}
		const ticksPerSecond = 100
		for i, pid := range [...]int{contender, b.kafka.Brokers[0].PID(), b.postgres.PID(), b.redis.PID()} {
			if stat.PID == pid || stat.PPID == pid {
				u[i] += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
			}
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

func peakMiB(pid int) float64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20)
}
