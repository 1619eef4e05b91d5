package main

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/quagmt/udecimal"

	"sluice/app/simulator"
	"sluice/handlers/order"
)

var handbookColumns = []string{"TRANSACTION_ID", "TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT", "TX_FRAUD"}

// readHandbook returns the first n payments in the folder's monthly files.
func readHandbook(dir string, n int) (orders []simulator.Sample, err error) {
	files, err := filepath.Glob(filepath.Join(dir, "*.csv.gz"))
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		rows, err := readMonth(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for i, row := range rows {
			o, err := handbookOrder(row)
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, i+2, err)
			}
			orders = append(orders, simulator.Sample{Order: o})
			if len(orders) == n {
				return orders, nil
			}
		}
	}
	return nil, fmt.Errorf("the .csv.gz files in %s hold %d payments, and %d are needed", dir, len(orders), n)
}

func readMonth(path string) ([][]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 || !slices.Equal(rows[0], handbookColumns) {
		return nil, fmt.Errorf("its columns must be %v", handbookColumns)
	}
	return rows[1:], nil
}

// handbookOrder gives each customer one card, address and device, which the
// data lacks. Without them most of the built-in rules would have nothing to do.
func handbookOrder(row []string) (order.Order, error) {
	at, timeErr := time.Parse(time.DateTime, row[1])
	customer, customerErr := strconv.ParseUint(row[2], 10, 16)
	price, priceErr := udecimal.Parse(row[4])
	return order.Order{
		ID: row[0], CreatedAt: at, Customer: row[2], Merchant: row[3], Status: order.Placed,
		Quantity: 1, Price: order.Decimal{Decimal: price}, Currency: "USD",
		Card: "card-" + row[2], Device: "device-" + row[2], Email: row[2] + "@example.com",
		IP: fmt.Sprintf("198.18.%d.%d", customer>>8, customer&255),
	}, errors.Join(timeErr, customerErr, priceErr)
}
