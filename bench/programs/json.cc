// Parses and prints JSON with a real, header-only library, in which nearly everything is inlined.
#include <nlohmann/json.hpp>

int main(int argc, char **argv)
try {
	nlohmann::json all;
	for (int i = 0; i < 2000; i++)
		all["key" + std::to_string(i)] = {
			{"n", i}, {"x", i / 7.0}, {"list", {1, "two", true}}};
	size_t bytes = 0;
	for (long i = argc > 1 ? strtol(argv[1], nullptr, 10) : 1; i > 0; i--) {
		nlohmann::json copy = nlohmann::json::parse(all.dump());
		bytes += nlohmann::json::diff(
				 all, nlohmann::json::from_cbor(nlohmann::json::to_cbor(copy)))
				 .size() +
			 1;
	}
	return bytes == 0;
} catch (...) {
	return 1;
}
