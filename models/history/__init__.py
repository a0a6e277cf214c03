"""Which results form one history, and in which order: streams, trunks, renamed tests, corrections and schedules."""
