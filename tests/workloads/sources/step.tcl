# One step for each line of stdin. With an argument it takes one at once; with "spin", forever.
proc negate {x} { expr {-$x} }
proc step {} {
    set sum 0
    for {set i 1} {$i <= 3000} {incr i} { incr sum [negate $i] }
    expr {$sum == -4501500 ? "done" : "wrong"}
}
fconfigure stdout -buffering line
puts [expr {$argc ? [step] : "ready"}]
while {$argv eq "spin"} { if {[step] ne "done"} { exit 1 } }
while {[gets stdin line] >= 0} { puts [step] }
