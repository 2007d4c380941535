<?php
// Scenes for whole stacks. Each line of input names one, and the answer is a share of its time.
function clock() {
    $used = getrusage();
    return $used["ru_utime.tv_sec"] + $used["ru_stime.tv_sec"] +
        ($used["ru_utime.tv_usec"] + $used["ru_stime.tv_usec"]) / 1e6;
}

function spin() {
    for ($i = $total = 0; $i < 50000; $i++) $total += $i % 7;
    return $total;
}

function callback($a, $b) {
    global $measured, $data;
    $a += spin();
    $start = clock();
    $b .= md5($data);
    $measured += clock() - $start;
    return $a <=> $b;
}

function outer() {
    $pair = [1, 2];
    usort($pair, "callback");
}

function builtin() {
    callback(1, 2);
}

function fiber() {
    (new Fiber("outer"))->start();
}

function garbage() {
    global $measured;
    for ($i = 0; $i < 5000; $i++) {
        $cycle = new stdClass;
        $cycle->self = $cycle;
    }
    $start = clock();
    gc_collect_cycles();
    $measured += clock() - $start;
}

function compiling() {
    static $count = 0;
    $file = "fresh" . ++$count . ".php";
    file_put_contents($file, '<?php for ($i = $a = 0; $i < 100; $i++) {' .
        str_repeat('$a = ($a * 3 + $i) % 1000;', 100) . '}');
    require $file;
    unlink($file);
}

$data = str_repeat("x", 200000);
echo "ready\n";
while ($line = fgets(STDIN)) {
    [$began, $measured] = [clock(), 0];
    while (clock() < $began + 0.6) trim($line)();
    echo $measured / (clock() - $began), "\n";
}
