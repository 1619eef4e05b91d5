// Package app is Sluice's public API: make an App with New, add handlers with Register, and Run it.
package app

import (
	"sluice/app/internal/server"
	"sluice/handlers/order"
	"sluice/middleware/consumer"
)

type (
	App                          = server.App
	Config                       = server.Config
	Servers                      = server.Servers
	KafkaServers                 = server.KafkaServers
	Options                      = server.Options
	Topics                       = server.Topics
	Role                         = server.Role
	Setup                        = server.Setup
	Handler[T any]               = consumer.Handler[T]
	BatchError                   = consumer.BatchError
	Record                       = consumer.Record
	Key                          = consumer.Key
	Chore                        = consumer.Chore
	Tx                           = server.Tx
	Event                        = order.Event
	Order                        = order.Order
	Decimal                      = order.Decimal
	Signal[T server.SignalValue] = server.Signal[T]
)

const RoleAPI = server.RoleAPI

var (
	New         = server.New
	Permanent   = server.Permanent
	Outage      = server.Outage
	KeyOf       = server.KeyOf
	Emit        = server.Emit
	Report      = server.Report
	ErrNoValue  = server.ErrNoValue
	SignalNames = server.SignalNames
)

func Register[T any](a *App, h Handler[T]) { server.Register(a, h) }

func RegisterSignal[T server.SignalValue](a *App, s Signal[T]) { server.RegisterSignal(a, s) }
