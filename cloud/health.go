package cloud

// PortHealth is what a load balancer's health checks say of one port.
type PortHealth struct {
	// Port names it, such as "port 443".
	Port string
	// Up and Down count backends. One that has not been checked is in neither.
	Up, Down int
	// Advice lists this cloud's likely causes of every backend being down, each with its fix.
	Advice string
}
