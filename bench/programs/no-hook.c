/* An mcount that only returns: what calling any hook in a shared library costs. */
void mcount(void)
{
}

void _mcount(void) __attribute__((alias("mcount")));
