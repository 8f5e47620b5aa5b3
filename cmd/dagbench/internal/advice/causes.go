package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dagbench/dagbench/harness/result"
	"github.com/dagbench/dagbench/internal/measure/search"
)

// A CauseKind is one way in which a run spends time. Its value is the name that the advice prints.
type CauseKind string

const (
	// hostSubmission is waiting for the host to submit work.
	hostSubmission CauseKind = "host submission"
	// launchLatency is waiting for a launch while the device is nearly idle.
	launchLatency CauseKind = "launch latency"
	// levelBarriers is waiting for unrelated tasks of earlier levels to finish.
	levelBarriers CauseKind = "level barriers"
	// gridLimit is waiting because the GPU already runs maxResidentGrids kernels.
	gridLimit CauseKind = "resident-grid limit"
	// registerPressure is running or waiting longer because of spills, or because registers limit occupancy.
	registerPressure CauseKind = "registers"
	// copyTime is time in copies, or waiting while only copies run.
	copyTime CauseKind = "copies"
	// serialisation is waiting because the backend runs only one task at a time.
	serialisation CauseKind = "one task at a time"
	// queueing is any other waiting.
	queueing CauseKind = "waiting behind other tasks"
	// taskTime is any other time in kernels.
	taskTime CauseKind = "slower tasks"
	// setUpShare is a run's share of the set-up time.
	setUpShare CauseKind = "set-up"
)

// A Cause is one reason why a backend is slower than the winner.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Time is how many more microseconds per run the backend spends in this way than the winner does.
	Time float64 `json:"us"`
	// Evidence describes the measurements that point to this cause.
	Evidence string `json:"evidence"`
}

const (
	// maxResidentGrids is the maximum number of kernels that a GPU runs at once.
	maxResidentGrids = 128
	// launchInterval is in microseconds. Grids that start closer together than this are starting about as fast as they
	// can be launched.
	launchInterval = 2
)

// hasPath reports whether the row has a trace with its critical path: the chain of tasks that decided the run's time.
func hasPath(r result.Row) bool { return r.Traced != nil && r.Path != nil }

// isHostBound reports whether the device finished almost as soon as the host had stopped submitting.
func isHostBound(r result.Row) bool {
	// A pageable copy holds the host until the work before it has ended, so the launches must account for the time too.
	if r.PageableCopies && r.Kernels != nil && launchInterval*float64(r.Launches) < r.Median/3 {
		return false
	}
	return r.Submit >= 0.8*r.Median
}

// hostMayWait reports whether the host's submit time may include waiting to read back what the device decided, as it
// does for loops and spawning.
func hostMayWait(r result.Row) bool { return r.Turns > 0 || r.Spawns > 0 }

// perIteration divides a figure for a whole run by the run's loop iterations. That makes it comparable with the task
// count, which counts each task once however often it runs.
func perIteration[N int | float64](r result.Row, n N) N { return n / N(max(r.Turns, 1)) }

// timeByKind splits the median of a traced row among the kinds of cause.
func timeByKind(r result.Row) map[CauseKind]float64 {
	// Timestamps may slow the traced run, in which case its times are scaled down to the median.
	scale := min(1, r.Median/max(r.DeviceTime, 1e-3))
	// The trace misses the start and the end of the run, which count as idle time.
	untraced := max(0, r.Median-r.DeviceTime)

	path := r.Path
	waits := classifyWaits(r)
	times := map[CauseKind]float64{taskTime: scale * path.Kernels, copyTime: scale * path.Copies}
	times[waits.idle] += scale*path.Idle + untraced
	times[waits.barrier] += scale * path.Barrier
	times[waits.crowded] += scale * path.Crowded
	times[waits.queued] += scale * path.Queued
	return times
}

// waitKinds gives the cause to blame for each of the four kinds of waiting in a result.Path.
type waitKinds struct{ idle, barrier, crowded, queued CauseKind }

// classifyWaits decides what a traced row's waits are due to. A trace shows only what else was running while a task
// waited, so the rest of the row is needed to tell why.
func classifyWaits(r result.Row) waitKinds {
	w := waitKinds{idle: launchLatency, barrier: levelBarriers, crowded: queueing, queued: queueing}
	if isHostBound(r) {
		w.idle = hostSubmission
	}

	switch {
	case r.Path.PeakTasks == 1 && r.Width > 1:
		w.crowded = serialisation
		w.queued = serialisation
	case hitsGridLimit(r):
		w.barrier = gridLimit
		w.crowded = gridLimit
	case isHostBound(r) && hostMayWait(r):
		w.barrier = queueing
	case isHostBound(r):
		// The task had not been submitted yet, so whatever else was running did not hold it up.
		w.barrier = hostSubmission
		w.crowded = hostSubmission
		w.queued = hostSubmission
	case startsFewAtATime(r) && perIteration(r, r.Median) < launchInterval*float64(r.Tasks):
		w.barrier = launchLatency
		w.crowded = launchLatency
		w.queued = launchLatency
	case startsFewAtATime(r):
		w.barrier = queueing
	}
	return w
}

// hitsGridLimit reports whether concurrency peaked at or just under maxResidentGrids, although the graph is wider than
// that and has more grids.
func hitsGridLimit(r result.Row) bool {
	peak := r.Path.PeakTasks
	nearLimit := peak <= maxResidentGrids && 8*peak > 7*maxResidentGrids
	return nearLimit && r.Width > maxResidentGrids && estimateGrids(r) > maxResidentGrids
}

// startsFewAtATime reports whether tasks have roughly a grid each, and only a few run at once on a device with capacity
// for more. Such tasks finish in level order, which looks like a barrier in the trace although there is none.
func startsFewAtATime(r result.Row) bool {
	if r.Kernels == nil || !r.HasOccupancy() {
		return false
	}
	gridPerTask := 4*estimateGrids(r) > r.Tasks
	fewAtOnce := 2*r.Path.PeakTasks < r.Width
	spareCapacity := 4*r.Achieved < r.Theoretical
	return gridPerTask && fewAtOnce && spareCapacity
}

// estimateGrids estimates the number of kernels in a run, or in one iteration if the graph has loops.
func estimateGrids(r result.Row) int {
	if r.Kernels == nil {
		return r.Tasks
	}

	// A single launch may be a CUDA graph with a node per task. It is taken to be one kernel only if its blocks wait
	// for work, which shows as achieved occupancy above useful occupancy.
	const waitingRatio = 1.05
	launches := r.Launches + r.DeviceLaunches
	if launches == 1 && r.Achieved <= waitingRatio*r.Useful {
		return r.Tasks
	}
	return perIteration(r, launches)
}

// isShortOfRegisters reports whether the loser spills more than the winner, or its registers let fewer warps be
// resident. The loser need not use more registers: the winner may use as many in a kernel that does little of the work.
func isShortOfRegisters(winner, loser result.Row) bool {
	if winner.Kernels == nil || loser.Kernels == nil {
		return false
	}
	const maxForFullOccupancy = 32 // registers per thread
	spillsMore := loser.SpillBytes > winner.SpillBytes
	limitsOccupancy := loser.Registers > maxForFullOccupancy && loser.Theoretical < winner.Theoretical
	return spillsMore || limitsOccupancy
}

// extraTimeByKind returns how many more microseconds the loser spends than the winner on each kind of cause, which is
// negative where the loser saves time. Without both traces, only host submission can be identified.
func extraTimeByKind(winner, loser result.Row) map[CauseKind]float64 {
	if !hasPath(winner) || !hasPath(loser) {
		if isHostBound(loser) && !hostMayWait(loser) {
			return map[CauseKind]float64{hostSubmission: loser.Submit - winner.Median}
		}
		return map[CauseKind]float64{}
	}

	extra := timeByKind(loser)
	for kind, us := range timeByKind(winner) {
		extra[kind] -= us
	}

	reassign := func(from, to CauseKind) {
		if extra[from] > 0 {
			extra[to] += extra[from]
			extra[from] = 0
		}
	}
	switch {
	case loser.Kernels != nil && perIteration(loser, loser.DeviceLaunches) > 2*loser.Tasks+maxResidentGrids:
		// So many launches mean that tasks launch child kernels, and a task's time includes waiting for its children.
		reassign(taskTime, launchLatency)
	case isShortOfRegisters(winner, loser):
		reassign(taskTime, registerPressure)
		reassign(queueing, registerPressure)
	}
	return extra
}

// findCauses returns the main reasons why the loser costs more than the winner, the largest first. Their times add up
// to no more than the difference in cost.
func findCauses(winner, loser result.Row, runs int) (causes []Cause) {
	extra := extraTimeByKind(winner, loser)
	extra[setUpShare] = search.SetUpPerRun(loser, runs) - search.SetUpPerRun(winner, runs)
	totalExtra := 0.0
	for _, us := range extra {
		totalExtra += max(us, 0)
	}

	// The loser may save time in other ways, so that its extra times add up to more than it loses overall.
	loss := search.Cost(loser, runs) - search.Cost(winner, runs)
	scale := min(1, loss/totalExtra)

	const minShare = 0.2 // smaller causes are not reported
	for kind, us := range extra {
		if us > 0 && us >= minShare*max(totalExtra, loss) {
			causes = append(causes, Cause{Kind: kind, Time: us * scale, Evidence: describeEvidence(kind, winner, loser)})
		}
	}
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Kind, b.Kind)) })
	return causes
}

// describeEvidence returns the measurements behind a cause, as a clause that can be read without the manual.
func describeEvidence(kind CauseKind, winner, loser result.Row) string {
	// A figure such as the peak number of tasks is evidence only if it is clearly worse than the winner's. The two times
	// from which the cause was found always are.
	const clearlyLess = 0.8
	bothTimes := func() string {
		return formatDuration(timeByKind(loser)[kind]) + ", against the winner's " + formatDuration(timeByKind(winner)[kind])
	}

	switch kind {
	case setUpShare:
		return fmt.Sprintf("its set-up takes %s, against the winner's %s",
			formatDuration(search.SetUp(loser)), formatDuration(search.SetUp(winner)))

	case hostSubmission:
		percent := 100 * loser.Submit / loser.Median
		if hostMayWait(loser) {
			return fmt.Sprintf("the host submits work, or waits for what the device decides, for %.0f%% of the run", percent)
		}
		return fmt.Sprintf("the host is still submitting work for %.0f%% of the run", percent)

	case registerPressure:
		return fmt.Sprintf("%d registers per thread allow %.0f%% occupancy and spill %d bytes, "+
			"against the winner's %.0f%% and %d bytes",
			loser.Registers, 100*loser.Theoretical, loser.SpillBytes, 100*winner.Theoretical, winner.SpillBytes)

	case launchLatency:
		if loser.Kernels != nil && loser.DeviceLaunches > 0 {
			return fmt.Sprintf("it launches %d kernels from the device", loser.DeviceLaunches)
		}
		return "ready tasks wait to start, while the GPU is nearly idle, for " + bothTimes()

	case levelBarriers:
		return "ready tasks wait for unrelated tasks in earlier levels of the graph to finish"

	case copyTime:
		if loser.CopyHidden != nil && winner.CopyHidden != nil && *loser.CopyHidden < clearlyLess*(*winner.CopyHidden) {
			return fmt.Sprintf("%.0f%% of its copy time overlaps kernels, against the winner's %.0f%%",
				100*(*loser.CopyHidden), 100*(*winner.CopyHidden))
		}
		return "copies hold up the critical path for " + bothTimes()

	case taskTime:
		return "the kernels on its critical path take " + bothTimes()

	default: // gridLimit, serialisation and queueing
		if float64(loser.Path.PeakTasks) < clearlyLess*float64(winner.Path.PeakTasks) {
			return fmt.Sprintf("the peak number of tasks running at once is %d, against the winner's %d",
				loser.Path.PeakTasks, winner.Path.PeakTasks)
		}
		return "ready tasks wait while others run for " + bothTimes()
	}
}
