# An interpreter that allocates all the time. Prints the CPU seconds that it took.
use strict;
use warnings;
use Time::HiRes qw(clock);

$| = 1;
print "ready\n";
<STDIN>;
my $start = clock;
my %records;
for my $number (1 .. 400_000) {
    $records{"key" . $number % 50_000} = [ "value$number", { number => $number } ];
}
printf "seconds %f\ndone\n", clock() - $start;
<STDIN>;
