# For each line of input, runs a loop whose opcodes, procs and commands can be counted on paper.
fconfigure stdout -buffering line
proc square {n} { expr {$n * $n} }
proc fib {n} {
    if {$n < 2} { return $n }
    expr {[fib [expr {$n - 1}]] + [fib [expr {$n - 2}]]}
}
proc fails {} { error no }
proc counter {} { while 1 { yield } }
namespace eval tools {
    namespace export imported
    proc imported {} {}
}
namespace import tools::imported
coroutine next counter

proc work {rounds} {
    for {set i 0} {$i < $rounds} {incr i} {
        set mixed [expr {[square $i] ^ [square 3] ^ ($i % 7)}]
        foreach item {a b c} { lsort {b a} }
        catch fails
        imported
        next
    }
    fib 10
}

puts ready
while {[gets stdin rounds] > 0} { puts [work $rounds] }
