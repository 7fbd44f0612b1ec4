#!/bin/sh
# Send a drive with kcat, and print its alerts once the worker has raised them.
set -eu
broker=${ROADPULSE_BROKER:-127.0.0.1:9092}
prefix=${ROADPULSE_PREFIX:-roadpulse.}

second=$(($(date +%s) - 30))
x_m=0
for speed_mps in $(yes 20 | head -n 25) 14 8 2 0 0; do
    second=$((second + 1))
    x_m=$((x_m + speed_mps))
    printf 'van-3|{"vehicle_id":"van-3","ts_ms":%s000,"x_m":%s,"y_m":0}\n' "$second" "$x_m"
done | kcat -P -b "$broker" -t "${prefix}gps" -K '|' -X partitioner=murmur2_random

until kcat -C -b "$broker" -t "${prefix}alerts" -e -q | grep '"vehicle_id":"van-3"'; do
    sleep 1
done
