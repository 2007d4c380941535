# For each line "MILLISECONDS SIZE", calls a procedure that sorts a list of that size for so long,
# and prints its calls a second. The larger the list, the smaller the probes' share of the time.
fconfigure stdout -buffering line
proc order {items} { lsort -integer $items }

puts ready
while {[gets stdin line] > 0} {
    lassign $line span size
    set items {}
    for {set i 0} {$i < $size} {incr i} { lappend items [expr {$i * 7919 % 1009}] }
    set start [clock microseconds]
    for {set calls 0} {[clock microseconds] - $start < $span * 1000} {incr calls} { order $items }
    puts [expr {$calls * 1e6 / ([clock microseconds] - $start)}]
}
