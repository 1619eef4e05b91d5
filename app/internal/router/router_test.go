package router

import (
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	"github.com/stretchr/testify/assert"
)

func TestOneClosedSubscriptionFailsTheProcess(t *testing.T) {
	router, ignore := message.NewDefaultRouter(nil), func(*message.Message) error { return nil }
	healthy, closing := gochannel.NewGoChannel(gochannel.Config{}, nil), gochannel.NewGoChannel(gochannel.Config{}, nil)
	err := supervise(t.Context(), router, map[string]*message.Handler{
		"healthy": router.AddConsumerHandler("healthy", "a", healthy, ignore),
		"closing": router.AddConsumerHandler("closing", "b", closing, ignore),
	}, func() { assert.NoError(t, closing.Close()) })
	assert.EqualError(t, err, "handler closing stopped")
}
