package kraft

import (
	"regexp"
	"sync"
)

var (
	secretName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)password|secret|credential|jaas|certificate|[._](key|token)($|\.id$)`)
	})
	kafkasOwnName = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(advertised|background|compression|connections|cordoned|follower|group|leader|listeners?|log|max|message|` +
			`metric|min|num|principal|producer|remote|replica|sasl|share|ssl|transaction|unclean)(\.|$)`)
	})
)

// IsSecret reports a dynamic setting whose value should not be shown. Like
// Kafka, it takes a broker's setting that may be a plug-in's for one.
func (r Resource) IsSecret(name string) bool {
	return secretName().MatchString(name) || r.Type == BrokerResource && !kafkasOwnName().MatchString(name)
}
