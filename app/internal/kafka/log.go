package kafka

import (
	"errors"
	"log/slog"

	"sluice/middleware/consumer"

	"github.com/ThreeDotsLabs/watermill"
)

// WatermillLogger passes on Watermill's errors, and its notices as debug lines.
// Watermill's own adapter builds every trace line before it checks the level,
// several times for each message.
func WatermillLogger(log *slog.Logger) watermill.LoggerAdapter {
	return quietLogger{watermill.NewSlogLoggerWithLevelMapping(log, map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug})}
}

type quietLogger struct{ watermill.LoggerAdapter }

// Error leaves out the Nack that splits a batch, which is routine.
func (l quietLogger) Error(msg string, err error, fields watermill.LogFields) {
	if !errors.Is(err, consumer.ErrSplit) {
		l.LoggerAdapter.Error(msg, err, fields)
	}
}

func (quietLogger) Debug(string, watermill.LogFields) {}
func (quietLogger) Trace(string, watermill.LogFields) {}

func (l quietLogger) With(watermill.LogFields) watermill.LoggerAdapter { return l }
