package sim

// List prices in US dollars, for us-east-1 and arm64, with no free tier.
const (
	transitionPrice = 0.025 / 1e3
	requestPrice    = 0.20 / 1e6
	gbSecondPrice   = 0.0000133334
	writeUnitPrice  = 0.625 / 1e6
	readUnitPrice   = 0.125 / 1e6
)

func (m *measures) cost(transitions int) float64 {
	units := m.account.DynamoDB.Units()
	return float64(transitions)*transitionPrice +
		float64(m.invocations+len(m.record.Hooks))*requestPrice + m.gbSeconds*gbSecondPrice +
		units.Write*writeUnitPrice + units.Read*readUnitPrice
}
