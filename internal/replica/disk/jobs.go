package disk

// Job is slow work that runs outside the owner's lock, beside everything else.
type Job struct {
	// Step does a bounded part. Run it as store.RunSteps does.
	Step func() (done bool, err error)
	// Abort cleans up after a job that will take no more steps.
	Abort  func()
	finish func(error)
}

// StartJob queues work of one step. EndJob calls finish.
func (l *Log) StartJob(work func() error, finish func(error)) {
	l.jobs = append(l.jobs, &Job{Step: func() (bool, error) { return true, work() }, Abort: func() {}, finish: finish})
}

// cleanUp queues work that must be done even if the member stops first.
func (l *Log) cleanUp(work func()) {
	l.StartJob(func() error { work(); return nil }, func(error) {})
	l.jobs[len(l.jobs)-1].Abort = work
}

// NextJob returns a job to start, or nil.
func (l *Log) NextJob() *Job {
	if len(l.jobs) == 0 {
		return nil
	}
	job := l.jobs[0]
	l.jobs[0], l.jobs = nil, l.jobs[1:]
	return job
}

// EndJob takes the result of a job's last step.
func (l *Log) EndJob(job *Job, err error) { job.finish(err) }
