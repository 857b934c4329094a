package simulator

import "slices"

// AfterWrite runs hook after each write that the API accepts, those by hand and of [Fault.Land] included, until
// remove is called. No other such write begins, and the client gets no reply, before the hook returns, so the hook
// sees every state that the account goes through. It may read the simulator, but must not write by hand or call Land.
func (f *Front) AfterWrite(hook func(Request)) (remove func()) {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.hooks = append(f.hooks, &hook)
	return func() {
		f.writing.Lock()
		defer f.writing.Unlock()
		f.hooks = slices.DeleteFunc(f.hooks, func(other *func(Request)) bool { return other == &hook })
	}
}

// Apply runs handle, and then the hooks if it reports that it accepted a write. It is for a simulator's own use.
func (f *Front) Apply(request Request, handle func() (accepted bool)) {
	if !request.Write {
		handle()
		return
	}
	f.writing.Lock()
	defer f.writing.Unlock()
	if request.Applied = handle(); request.Applied {
		for _, hook := range f.hooks {
			(*hook)(request)
		}
	}
}
