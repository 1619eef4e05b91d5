package server

import (
	"net/http"

	"sluice/app/api"
	"sluice/app/internal/console"
	"sluice/app/internal/monitor"
)

// registrations lists the program's handlers of Kafka topics, whichever process runs them.
func (a *App) registrations() (all []monitor.Registration) {
	for _, h := range a.registered {
		r := monitor.Registration{Name: h.name, Role: string(h.role), Topic: h.topic, Emits: h.emits, Group: h.group}
		// A demo leaves some roles out on purpose, and has no other process to take them.
		r.OnDemand = h.from != nil || a.cfg.Demo && !a.cfg.has(h.role)
		if h.name == string(RoleScore) {
			r.Emits = []string{a.cfg.DecidedTopic} // it publishes for itself
		}
		if r.Topic != "" {
			all = append(all, r)
		}
	}
	name := string(RoleDeadLetters)
	return append(all, monitor.Registration{Name: name, Role: name, Topic: a.cfg.DeadLettersTopic, Group: a.cfg.lettersGroup()})
}

func (a *App) pages(front http.Handler) []api.Mount {
	return console.Console{API: front, Log: a.log, Demo: a.cfg.Demo}.Pages()
}
