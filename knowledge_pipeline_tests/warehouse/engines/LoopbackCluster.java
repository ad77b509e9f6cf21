import java.net.InetAddress;
import org.apache.hyracks.control.cc.CCDriver;
import org.apache.hyracks.control.nc.NCDriver;

/** A one-node AsterixDB in one JVM. Its HTTP servers take no address, so "any address" is made to mean loopback. */
public class LoopbackCluster {
    public static void main(String[] arguments) throws Exception {
        var implementation = InetAddress.class.getDeclaredField("impl");
        implementation.setAccessible(true);
        var anyAddress = implementation.get(null).getClass().getDeclaredField("anyLocalAddress");
        anyAddress.setAccessible(true);
        anyAddress.set(implementation.get(null), InetAddress.getLoopbackAddress());

        String config = arguments[0], bootstrap = "org.apache.asterix.hyracks.bootstrap.";
        new Thread(() -> NCDriver.main(new String[] {
            "-config-file", config, "-node-id", "node", "-app-class", bootstrap + "NCApplication"
        })).start();
        CCDriver.main(new String[] {"-config-file", config, "-app-class", bootstrap + "CCApplication"});
    }
}
