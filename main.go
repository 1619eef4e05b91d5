// Sluice scores payments for fraud.
package main

import "sluice/app/cli"

func main() { cli.Main() }
