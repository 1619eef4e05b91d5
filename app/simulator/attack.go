package simulator

import "time"

var resellable = []string{"Gift Card", "Phone", "Games Console", "Graphics Card"}

// cardTesting returns one tester's tries: each a small order on another stolen card.
func (g *Generator) cardTesting() []Sample {
	tester := g.newShopper()
	newAccounts, disguise := g.chance(70), g.random.IntN(3)
	tries := make([]Sample, g.between(12, 30))
	for i := range tries {
		tries[i] = g.purchase(CardTesting, tester, "Sticker", g.between(100, 499))
		fresh := g.newShopper()
		tester.card = fresh.card
		if newAccounts {
			tester.customer, tester.email = fresh.customer, fresh.email
		}
		switch disguise {
		case 1: // clears cookies
			tester.device = fresh.device
		case 2: // rents proxies
			tester.ip = fresh.ip
		}
	}
	return tries
}

// takeover returns a thief's order on a victim's account and saved card.
func (g *Generator) takeover(now time.Time) Sample {
	victim := g.regulars[g.random.IntN(len(g.regulars))]
	// A takeover can be detected only if the victim has recent orders.
	if victim == nil || now.Sub(victim.last) < minOrderGap || now.Sub(victim.last) > 28*day {
		victim = g.newShopper()
		g.addHistory(victim, now)
	}
	victim.last = now
	thief := *victim
	thief.device, thief.ip, thief.country = g.names.next("dev"), g.names.address(), pick(g, countries)
	// The careful ones stay near the victim's habit, and mostly get through.
	return g.purchase(AccountTakeover, &thief, pick(g, resellable), victim.usualCents*g.between(2, 16))
}
