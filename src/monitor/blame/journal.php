<?php

declare(strict_types=1);

namespace Canonry;

/**
 * Notes what plugins change without printing it. The notes become marks at the end of the page.
 *
 * "added" and "altered" (scope, piece): a callback put this tag or text into some markup.
 * "url" (before, after, hook): a filter changed a URL that a canonical may be made of.
 * "noindex", "canonical" and "hreflang": a callback set that by a filter or a header.
 * "status" (code): a callback or a fatal error gave the response this error status.
 * "robots" (line): a filter added this line to robots.txt.
 * "buffer": a callback left an output buffer open, and so may change anything in the page.
 * A kind that ends in "?" is a guess.
 */
final class Journal
{
    /** The filters that are known to decide about noindex. Others are told by their names. */
    private const ROBOTS = [
        'wp_robots', 'wp_headers', 'wpseo_robots', 'wpseo_robots_array', 'rank_math/frontend/robots',
    ];
    private const ROBOTS_NAME = '/robots(?!_txt)|noindex|^wp_headers$/';
    private const VISIBILITY_NAME = '/^(pre_|default_)?option_blog_public$/';
    private const URL_NAME = '/canonical|permalink|opengraph.*url|trailingslashit$|option_home$'
        . '|^(home_url|set_url_scheme|clean_url)$'
        . '|(^|^_get_)(post|page|post_type(_archive)?|attachment|term|category|tag|author|pagenum)_link$/';
    private const HEADERS = ['noindex' => '/^X-Robots-Tag:.*(noindex|none|unavailable_after)/i',
        'canonical' => '/^Link:.*canonical/i'];
    private const FATAL = E_ERROR | E_PARSE | E_COMPILE_ERROR | E_USER_ERROR | E_RECOVERABLE_ERROR;
    private const MAX_NOTES = 20000;
    private const MAX_PIECE = 300;

    /** How many "begin" and "end" marks have been printed. It is odd within a wp_head callback. */
    public int $scope = 0;
    /** @var array<string, array{string, array{string, int}, list<string>}> Kind, place and data. */
    private array $notes = [];
    /** @var ?array{array{string, int}, string} Who forces "discourage search engines", and "?" for a guess. */
    private ?array $discourager = null;

    /** Whether even WordPress's own functions are watched on this hook, since a plugin may have put them there. */
    public static function isDecisive(string $hook): bool
    {
        return preg_match(self::ROBOTS_NAME, $hook) || preg_match(self::VISIBILITY_NAME, $hook)
            || preg_match(self::URL_NAME, $hook);
    }

    /** @return list<array{string, array{string, int}, list<string>}> */
    public function notes(): array
    {
        return array_values($this->notes);
    }

    /** @param array{string, int} $place */
    public function note(string $kind, array $place, string ...$data): void
    {
        if (count($this->notes) < self::MAX_NOTES) {
            $this->notes[serialize([$kind, $place, $data])] ??= [$kind, $place, $data];
        }
    }

    /** The status that the response has so far. A query that is marked as not found counts as a 404. */
    public static function status(): int
    {
        return max((int) http_response_code(), empty($GLOBALS['wp_query']->is_404) ? 0 : 404);
    }

    /** Notes a callback that has changed the status from `$before` to an error. */
    public function answered(callable $callback, int $before): void
    {
        if (self::status() !== $before) {
            $this->failed(Places::of($callback), self::status());
        }
    }

    /**
     * Notes who ended the request early, by an exit or a fatal error.
     *
     * @param list<array{callable, int}> $running The callbacks that never returned, outermost first.
     */
    public function ended(array $running): void
    {
        $error = error_get_last();
        $isFatal = $error !== null && ($error['type'] & self::FATAL) !== 0;
        if ($isFatal) {
            // Memory and time run out wherever the request happens to be.
            $isChance = preg_match('/^(Allowed memory|Out of memory|Maximum execution)/', $error['message']);
            $this->failed([$error['file'], $error['line']], 500, $isChance ? '?' : '');
        }
        foreach (array_reverse($running) as [$callback, $before]) {
            if ($isFatal) {
                // If the error is in WordPress's own code, the caller probably gave it bad arguments.
                $this->failed(Places::of($callback), 500, '?');
            } else {
                $this->answered($callback, $before);
            }
        }
    }

    /**
     * Of nested callbacks the innermost is noted first, and counts. WordPress itself is never blamed,
     * since its 404 usually means only that the page was deleted.
     *
     * @param array{string, int} $place
     */
    private function failed(array $place, int $status, string $doubt = ''): void
    {
        if ($status >= 400 && !Places::isCore($place[0])) {
            $this->notes["status $status"] ??= ["status$doubt", $place, [(string) $status]];
        }
    }

    /**
     * @param list<string> $headers Those that a callback has sent.
     */
    public function sent(callable $callback, array $headers): void
    {
        foreach (self::HEADERS as $topic => $pattern) {
            // Of nested callbacks, the innermost returns first.
            if (preg_grep($pattern, $headers) && !Places::isCore(Places::of($callback)[0])) {
                $this->notes[$topic] ??= [$topic, Places::of($callback), []];
            }
        }
    }

    /**
     * @param list<mixed> $arguments
     * @param mixed $after What the callback returned.
     */
    public function filtered(string $hook, callable $callback, array $arguments, $after): void
    {
        $before = $arguments[0] ?? null;
        // An action's callback usually returns nothing.
        if ($after === $before || $after === null) {
            return;
        }
        $isVisibility = $hook === 'pre_option' && ($arguments[1] ?? '') === 'blog_public';
        if ($isVisibility || preg_match(self::VISIBILITY_NAME, $hook)) {
            $this->visibility($hook, $callback, $before, $after);
        } elseif (preg_match(self::ROBOTS_NAME, $hook)) {
            $this->robots($hook, $callback, $before, $after);
        } elseif ($hook === 'status_header' && is_string($before) && is_string($after)) {
            [$old, $new] = [(int) strstr($before, ' '), (int) strstr($after, ' ')];
            $old === $new || $this->failed(Places::of($callback), $new);
        } elseif ($hook === 'robots_txt' && is_string($before) && is_string($after)) {
            foreach (array_diff(explode("\n", $after), explode("\n", $before)) as $line) {
                $this->note('robots', Places::of($callback), $line);
            }
        } elseif (strpos($hook, 'hreflang') !== false) {
            $this->note('hreflang?', Places::of($callback));
        } elseif (is_string($after) && preg_match(self::URL_NAME, $hook)) {
            [$place, $doubt] = $this->responsible($hook, $callback);
            $this->note("url$doubt", $place, is_string($before) ? $before : '', $after, $hook);
        }
        if (is_string($after) && !Places::isCore(Places::of($callback)[0])) {
            $this->markup($callback, is_string($before) ? $before : '', $after);
        }
    }

    /** Notes the tags and texts that `$after` has and `$before` has not. */
    public function markup(callable $callback, string $before, string $after): void
    {
        $pieces = fn (string $html) => array_map('trim', preg_split('/(?=<)|(?<=>)/', $html) ?: []);
        $grew = [];
        foreach (array_filter(array_diff($pieces($after), $pieces($before)), 'strlen') as $piece) {
            // A filter that only gives a tag another attribute has not added that tag.
            $name = preg_match('~^</?[\w-]+~', $piece, $found) ? $found[0] : '';
            $grew[$name] ??= $name === '' || substr_count($after, $name) > substr_count($before, $name);
            $kind = $grew[$name] ? 'added' : 'altered';
            $this->note($kind, Places::of($callback), (string) $this->scope, substr($piece, 0, self::MAX_PIECE));
        }
    }

    /**
     * @param mixed $before
     * @param mixed $after
     */
    private function visibility(string $hook, callable $callback, $before, $after): void
    {
        // From a "pre_" filter, false means that the stored option counts.
        $hides = fn ($value) => !$value && ($value !== false || strpos($hook, 'pre_') !== 0);
        if ($hides($after) !== $hides($before)) {
            $this->discourager = $hides($after) ? $this->responsible($hook, $callback) : null;
        }
    }

    /**
     * @param mixed $before
     * @param mixed $after
     */
    private function robots(string $hook, callable $callback, $before, $after): void
    {
        $hides = fn ($value) => preg_match('/noindex(?!":(false|null|0|""))/', (string) json_encode($value))
            || ($value === true && strpos($hook, 'noindex') !== false);
        $isKnown = in_array($hook, self::ROBOTS, true);
        if ($hides($before) && !$hides($after)) {
            unset($this->notes['noindex']);
        } elseif ($hides($after) && !$hides($before) && !isset($this->notes['noindex'])) {
            // An SEO plugin hands on to WordPress the noindex that another plugin gave it, so the first one counts.
            [$place, $doubt] = $this->responsible($hook, $callback);
            [$place, $doubt] = $this->discouraged() ?? [$place, $isKnown ? $doubt : '?'];
            $this->notes['noindex'] = ["noindex$doubt", $place, []];
        }
    }

    /**
     * Who is behind "discourage search engines", if that is on. WordPress and SEO plugins only obey it.
     *
     * @return ?array{array{string, int}, string}
     */
    private function discouraged(): ?array
    {
        global $wpdb;
        if (get_option('blog_public')) {
            return null;
        }
        $stored = $wpdb->get_var("SELECT option_value FROM $wpdb->options WHERE option_name = 'blog_public'");
        return $this->discourager ?? [[ABSPATH . 'wp-admin/options-reading.php', 0], $stored ? '?' : ''];
    }

    /**
     * Who answers for a callback, and "?" if that is a guess. Anyone may hook a function of WordPress's own.
     *
     * @return array{array{string, int}, string}
     */
    private function responsible(string $hook, callable $callback): array
    {
        $place = Places::of($callback);
        if (!Places::isCore($place[0])) {
            return [$place, ''];
        }
        $registration = is_string($callback) ? Places::registration($hook, $callback) : Places::NOWHERE;
        return [$registration === Places::NOWHERE ? $place : $registration, '?'];
    }
}
