# For each line of input, repeats a mix of opcodes for that many milliseconds, and prints the
# rounds that it got through in a second.
fconfigure stdout -buffering line
proc round {} {
    set sum 0
    set items {3 1 4 1 5 9 2 6}
    for {set i 0} {$i < 100} {incr i} {
        set sum [expr {($sum + [lindex $items [expr {$i & 7}]] * 3) % 1000}]
        if {$i % 4 == 0} { set sum [expr {$sum ^ [llength $items]}] }
    }
}

puts ready
while {[gets stdin span] > 0} {
    set start [clock microseconds]
    for {set rounds 0} {[clock microseconds] - $start < $span * 1000} {incr rounds} { round }
    puts [expr {$rounds * 1e6 / ([clock microseconds] - $start)}]
}
